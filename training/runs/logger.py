"""A run's metrics, kept as one list and mirrored to `metrics.csv` and TensorBoard."""

import math
import time

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from marblegym.training.runs.run_folder import Metrics, RunFolder


class MetricsLogger:
    """It starts from the rows of a checkpoint and writes both mirrors anew, so no row is lost or doubled."""

    def __init__(self, folder: RunFolder, rows: Metrics) -> None:
        self.folder, self.rows = folder, rows
        events = folder.path / "tensorboard"
        for earlier in events.glob("events.out.tfevents.*.marblegym"):
            earlier.unlink()
        events.mkdir(exist_ok=True)
        self._path = events / f"events.out.tfevents.{int(time.time())}.marblegym"
        self._append([Event(wall_time=time.time(), file_version="brain.Event:2"), *map(_event, rows)])

    def add(self, row: dict[str, float]) -> None:
        self.rows.append({key: value for key, value in row.items() if math.isfinite(value)})
        self._append([_event(self.rows[-1])])
        self.folder.write_metrics(self.rows)

    def _append(self, events: list[Event]) -> None:
        # Written here and not by TensorBoard's thread, where a full disk would go unreported.
        with self._path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())


def _event(row: dict[str, float]) -> Event:
    values = [Summary.Value(tag=key, simple_value=value) for key, value in row.items() if key != "steps"]
    return Event(wall_time=time.time(), step=int(row["steps"]), summary=Summary(value=values))
