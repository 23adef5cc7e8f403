"""From lowered statements to the order, grouping and loop nests in which they run."""

from __future__ import annotations

from collections.abc import Sequence

from typegrad._compiler.native.scheduling.fusion import count_users, fuse
from typegrad._compiler.native.scheduling.swapping import swap_carries
from typegrad._compiler.native.scheduling.tiling import tile
from typegrad._compiler.native.statements import Repeat, Statement, walk


def schedule(statements: Sequence[Statement]) -> list[Statement]:
    """Tile and fuse the statements, and those in their branches and loops."""
    users = count_users(walk(statements))
    for repeat in [statement for statement in walk(statements) if isinstance(statement, Repeat)]:
        swap_carries(repeat, users)
    users = count_users(walk(statements))

    def scheduled(sequence: Sequence[Statement]) -> list[Statement]:
        for statement in sequence:
            for body in statement.bodies:
                body[:] = scheduled(body)
        return fuse(tile(sequence, users), users)

    return scheduled(statements)
