"""A simulated run's chunks while they are being filled. Until its job is collected, a stored chunk may be short."""

from qhw.planning.plan import Chunk
from qhw.program.bits import pack
from qhw.store.store import Store


class GrowingChunks:
    """Gathers simulated shots in memory, and writes them out when asked."""

    def __init__(self, store: Store, run: str) -> None:
        self._store, self._run = store, run
        rows = store.database.query("SELECT game, part, repeat, chunk, count FROM shots WHERE run = ?", run)
        self._stored: dict[Chunk, int] = {Chunk(*key): count for *key, count in rows}
        self._unsaved: dict[Chunk, tuple[int, bytes]] = {}  # all of a chunk's shots so far

    def stored_shots(self, chunk: Chunk) -> int:
        return self._stored.get(chunk, 0)

    def extend(self, chunk: Chunk, shots: int, packed: bytes, *, bits: int) -> None:
        """Add packed shots, of so many bits each, to the end of a chunk."""
        count, earlier = self._unsaved.get(chunk, (0, b""))
        if not count and chunk in self._stored:
            count, earlier = self._stored[chunk], pack(self._store.shots(self._run, chunk, width=bits))
        self._unsaved[chunk] = count + shots, earlier + packed

    def save(self, *, completing: int | None = None) -> None:
        """Store what was added, and mark a job as collected: all of that, or none of it."""
        if not self._unsaved and completing is None:
            return
        delete = "DELETE FROM shots WHERE run = ? AND game = ? AND part = ? AND repeat = ? AND chunk = ?"
        with self._store.transaction():
            for chunk in self._unsaved.keys() & self._stored.keys():
                self._store.database.query(delete, self._run, *chunk)
            rows = [(chunk, count, packed) for chunk, (count, packed) in self._unsaved.items()]
            self._store.add_shots(self._run, rows, completing=completing)
        self._stored.update((chunk, count) for chunk, count, _ in rows)
        self._unsaved.clear()
