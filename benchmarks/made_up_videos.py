"""Made-up videos to tune on, so that the few real ones are only ever scored."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance
from scipy.ndimage import gaussian_filter1d

SIZE, FRAMES = (320, 240), 50
BACKGROUND_TILE, DISTRACTORS = 64, 3


def write_videos(folder: Path, pictures: list[Path], count: int) -> None:
    """In OTB's layout. The first picture of each is the target, which the others pass behind."""
    for number in range(count):
        rng, own = np.random.default_rng(number), folder / f"made_up{number}"
        if (own / "groundtruth_rect.txt").exists():
            continue
        (own / "img").mkdir(parents=True, exist_ok=True)
        drawn = iter(Image.open(pictures[i]).convert("RGB") for i in rng.permutation(len(pictures)))
        scene = Image.new("RGB", (SIZE[0] + 2 * BACKGROUND_TILE, SIZE[1] + 2 * BACKGROUND_TILE))
        for x in range(0, scene.width, BACKGROUND_TILE):
            for y in range(0, scene.height, BACKGROUND_TILE):
                scene.paste(next(drawn).resize((BACKGROUND_TILE,) * 2), (x, y))
        camera = BACKGROUND_TILE * (1 + _wander(rng, 2).clip(-2, 2) / 2)
        objects = [_Object(next(drawn), next(drawn), rng) for _ in range(1 + DISTRACTORS)]
        for time, (x, y) in enumerate(camera):
            frame = scene.crop((x, y, x + SIZE[0], y + SIZE[1]))
            for one in reversed(objects):
                one.draw(frame, time)
            frame.save(own / f"img/{time + 1:04}.jpg", quality=70)
        np.savetxt(own / "groundtruth_rect.txt", objects[0].boxes, "%d", ",")


class _Object:
    """It moves, grows, turns, changes its brightness and fades towards another picture."""

    def __init__(self, first: Image.Image, last: Image.Image, rng: np.random.Generator) -> None:
        self._looks = first, last
        sizes = rng.uniform(18, 45, 2) * np.exp(0.2 * _wander(rng, 1, slowness=12))
        centres = np.array(SIZE) * (0.5 + 0.4 * np.tanh(0.5 * _wander(rng, 2)))
        self.boxes = np.concatenate([centres - sizes / 2, sizes], axis=1).astype(int)
        self._angles, self._light = (_wander(rng, 2) * (20, 0.15) + (0, 1)).T

    def draw(self, frame: Image.Image, time: int) -> None:
        x, y, width, height = self.boxes[time].tolist()
        look = Image.blend(*self._looks, 0.6 * time / FRAMES).rotate(self._angles[time])
        look = ImageEnhance.Brightness(look).enhance(self._light[time]).resize((width, height))
        outline = Image.new("L", look.size)
        ImageDraw.Draw(outline).ellipse((0, 0, width, height), fill=255)
        frame.paste(look, (x, y), outline)


def _wander(rng: np.random.Generator, columns: int, slowness: float = 6) -> np.ndarray:
    """[frame, column] smooth noise with a standard deviation of 1."""
    smooth = gaussian_filter1d(rng.normal(size=(10 * FRAMES, columns)), slowness, axis=0)
    return (smooth / smooth.std(0))[4 * FRAMES : 5 * FRAMES]
