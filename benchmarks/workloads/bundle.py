"""Bundle adjustment: the gradient of the error with which cameras see landmarks."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, Index, M, Scalar


class Camera(tg.Dim): ...


class Landmark(tg.Dim): ...


class Sighting(tg.Dim): ...


class Axis(tg.Dim): ...


@dataclass(frozen=True)
class Scene:
    rotations: M[Camera, Axis]  # Each is an axis, as long as the angle about it.
    centres: M[Camera, Axis]
    focal_lengths: CV[Camera]
    landmarks: M[Landmark, Axis]


def error(scene: Scene, camera: Index[Sighting], landmark: Index[Sighting], pixels: M) -> Scalar:
    angles = tg.sqrt((scene.rotations**2).sum(axis=1))
    axis = (scene.rotations / angles)[camera]
    cos, sin = tg.cos(angles)[camera], tg.sin(angles)[camera]
    ray = scene.landmarks[landmark] - scene.centres[camera]
    turned = ray * cos + tg.cross(axis, ray) * sin + axis * ((axis * ray).sum(axis=1) * (1 - cos))
    misses = turned[:, :2] * (scene.focal_lengths[camera] / turned[:, 2]) - pixels
    return tg.log1p((misses**2).sum(axis=1)).sum()


class Bundle(Workload):
    def __init__(self, cameras: int, landmarks: int, sightings: int) -> None:
        rng = np.random.default_rng(0)
        rotations, centres = rng.normal(0, 0.2, (2, cameras, 3))
        points = rng.normal((0, 0, 10), 1, (landmarks, 3))
        self.scene = (rotations, centres, rng.uniform(1, 2, cameras), points)
        self.camera = rng.integers(cameras, size=sightings)
        self.landmark = rng.integers(landmarks, size=sightings)
        self.pixels = rng.normal(0, 0.3, (sightings, 2))

    def ours(self, jit: Jit) -> Call:
        rotations, centres, focal_lengths, landmarks = self.scene
        scene = Scene(M(rotations), M(centres), CV(focal_lengths), M(landmarks))
        gradient = jit(tg.grad(error, wrt="scene"))
        return partial(gradient, scene, Index(self.camera), Index(self.landmark), M(self.pixels))

    def theirs(self, peer: Peer) -> Call:
        xp = peer.xp

        def objective(scene: Array, camera: Array, landmark: Array, pixels: Array) -> Array:
            rotations, centres, focal_lengths, landmarks = scene
            angles = xp.sqrt((rotations**2).sum(axis=1))[:, None]
            axis = (rotations / angles)[camera]
            cos, sin = xp.cos(angles)[camera], xp.sin(angles)[camera]
            ray = landmarks[landmark] - centres[camera]
            along = (axis * ray).sum(axis=1)[:, None]
            turned = ray * cos + peer.cross(axis, ray) * sin + axis * (along * (1 - cos))
            misses = turned[:, :2] * (focal_lengths[camera] / turned[:, 2])[:, None] - pixels
            return xp.log1p((misses**2).sum(axis=1)).sum()

        return peer.timed(peer.grad(objective), self.scene, self.camera, self.landmark, self.pixels)


ROWS = [
    Row("bundle", "small", "5 cameras, 50 landmarks, 200 sightings", partial(Bundle, 5, 50, 200)),
    Row(
        "bundle",
        "large",
        "50 cameras, 10,000 landmarks, 100,000 sightings",
        partial(Bundle, 50, 10_000, 100_000),
    ),
]
