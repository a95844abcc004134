# ANIL: only the head adapts.
name: anil
adapted: head
