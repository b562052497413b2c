"""Commands that rewrite part of a bone's own keys: Set Direction and Repair Range."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ...core.continuity.turn_paths import Direction
from ...core.model.errors import SlerpBakeError
from ...core.model.results import Skipped
from ...core.model.track import Track
from ...core.model.units import MAX_FRAME, TICKS_PER_FRAME
from ...core.pipelines import repair
from ...core.pipelines import set_direction as core
from ...core.pipelines.fix_flips import CorrectionResult
from ..scene.selection import Selection
from ..scene.track_reader import Target, list_targets, read_source
from .bake_status import find_edits
from .corrected_curves import apply_correction, find_edit_blocker
from .editing import open_unit_of_work, require_sources
from .refresh import refresh_tracks
from .report import format_count


def set_direction(selections: Sequence[Selection], frame: float, direction: Direction) -> list[str]:
    """Key `direction` into the one track's segment at `frame`. Return messages for the user."""
    if not abs(frame) <= MAX_FRAME:
        raise SlerpBakeError(f"The frame is {frame}; expected one within ±{MAX_FRAME:,}")

    def edit_tracks(tracks: dict[Target, Track]) -> dict[Target, CorrectionResult | Skipped]:
        target, track = next(iter(tracks.items()))
        if len({(t.clip, t.bone) for t in tracks}) > 1:
            raise SlerpBakeError(f"{len(tracks)} tracks match; name one object, action and bone")
        with _name_target_in_errors(target):
            return {target: core.set_direction(track, round(frame * TICKS_PER_FRAME), direction)}

    changed_count, messages = _edit_sources(selections, edit_tracks)
    way = "long way" if direction.is_long_way else "short way"
    turns = f", with {format_count(direction.extra_turns, 'extra turn')}" * bool(
        direction.extra_turns
    )
    return [
        *messages,
        f"The rotation {'now' if changed_count else 'already'} goes the {way}{turns}",
    ]


def repair_range(selections: Sequence[Selection], frame_range: tuple[int, int]) -> list[str]:
    """Replace the keys within `frame_range` with slerp. Return messages for the user."""

    def edit_tracks(tracks: dict[Target, Track]) -> dict[Target, CorrectionResult | Skipped]:
        cleared = {}
        for target, track in tracks.items():
            with _name_target_in_errors(target):
                if result := repair.clear_range(track, frame_range):
                    cleared[target] = result
        if not cleared:
            raise SlerpBakeError(
                "The selection has no rotation keys from frame {} to {}".format(*frame_range)
            )
        return dict(zip(cleared, repair.fill_range([*cleared.values()], frame_range)))

    changed_count, messages = _edit_sources(selections, edit_tracks)
    start, end = frame_range
    return [
        *messages,
        f"Repaired frames {start} to {end} of {format_count(changed_count, 'track')}",
    ]


def _edit_sources(
    selections: Sequence[Selection],
    edit_tracks: Callable[[dict[Target, Track]], dict[Target, CorrectionResult | Skipped]],
) -> tuple[int, list[str]]:
    """Edit each keyed track's source, and update its bake. Return how many changed."""
    with open_unit_of_work(selections) as work:
        require_sources(work.clips)
        statuses = find_edits(work.clips)
        sources = {
            t: read_source(t, include_all_columns=True) for t in list_targets(work.selections)
        }
        tracks = {
            t: source.track for t, source in sources.items() if isinstance(source.track, Track)
        }
        skipped = {
            t: source.track for t, source in sources.items() if isinstance(source.track, Skipped)
        }
        results = edit_tracks(tracks) if tracks else skipped
        changed = []
        for target, result in results.items():
            with _name_target_in_errors(target):
                if isinstance(result, Skipped):
                    raise SlerpBakeError(result.message)
                if blocker := find_edit_blocker(sources[target], result):
                    raise SlerpBakeError(blocker.message)
                if (status := statuses.get(target.track_id)) and status.is_edited:
                    raise SlerpBakeError("its bake has been edited. Bake again or Apply first")
            if result.channels:
                target.clip.state.set_source(target.key, apply_correction(sources[target], result))
                changed.append(target)
        work.clips[0].repository.clear_memo()
        shown = (t.track_id for t in changed if not t.clip.state.shows_source)
        refresh_tracks(work, [statuses[i] for i in dict.fromkeys(shown) if i in statuses])
        work.save(target.clip for target in changed)
    return len(changed), work.messages


@contextmanager
def _name_target_in_errors(target: Target) -> Iterator[None]:
    try:
        yield
    except SlerpBakeError as error:
        raise SlerpBakeError(
            f'Cannot edit "{target.label}" in "{target.clip.name}": {error}'
        ) from error
