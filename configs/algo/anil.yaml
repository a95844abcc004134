# ANIL: only the last layer and the standard deviation adapt.
name: anil
adapted: head
