"""What every command that edits the file does first and last."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from bpy.types import Action

from ...core.model.errors import SlerpBakeError
from ..blender.action_users import is_read_only
from ..blender.actions import is_linked
from ..blender.data_paths import PropertyKey, get_attribute_name
from ..blender.fcurves import CurveSet
from ..blender.transaction import Transaction, open_transaction
from ..scene.clip import Clip, find_rotatable, list_distinct_slots
from ..scene.selection import Selection
from ..storage import local_copies, slot_writer
from ..storage.migration import migrate_bakes
from ..storage.repository import SlotRepository
from ..storage.slot_state import SlotState

EDITED_SUFFIX, SOURCE_SUFFIX = ".edited", ".source"
_VERSION_NAMES = {EDITED_SUFFIX: "edited bake", SOURCE_SUFFIX: "source"}


@dataclass
class UnitOfWork:
    """One command's changes. They are made on the clips' working copies, and then saved."""

    transaction: Transaction
    selections: list[Selection]
    messages: list[str] = field(default_factory=list)  # for the user
    _preserved: dict[tuple[Action, str], dict[SlotState, dict[PropertyKey, CurveSet]]] = field(
        default_factory=dict
    )

    @property
    def clips(self) -> list[Clip]:
        return [clip for clip, _ in self.selections]

    def preserve_version(self, state: SlotState, suffix: str) -> None:
        """Have `save_preserved` copy the action, showing the slot's bake or source as loaded."""
        by_state = self._preserved.setdefault((state.action, suffix), {})
        if state not in by_state:
            by_state[state] = {
                key: curves
                for key, track in state.loaded_tracks.items()
                if (curves := track.baked if suffix == EDITED_SUFFIX else track.source)
            }

    def has_preserved(self, action: Action, suffix: str) -> bool:
        return (action, suffix) in self._preserved

    def reload(self, replacements: dict[Action, Action]) -> None:
        """Read the clips again, with actions replaced, old to new."""
        repository = SlotRepository()
        bones_by_clip = {
            Clip(
                repository, clip.owner, replacements.get(clip.action, clip.action), clip.slot
            ): bones
            for clip, bones in self.selections
        }
        self.selections = [Selection(*item) for item in bones_by_clip.items()]

    def save_preserved(self) -> None:
        for (action, suffix), changes in self._preserved.items():
            copy = slot_writer.save_copy(self.transaction, action, suffix, changes)
            self.report_kept(action, copy, suffix)

    def report_kept(self, action: Action, copy: Action, suffix: str) -> None:
        version = _VERSION_NAMES[suffix]
        self.messages.append(f'The {version} of "{action.name}" is kept as "{copy.name}"')

    def save(self, clips: Iterable[Clip]) -> None:
        """Write the clips' working copies. The users of a linked action get a local copy."""
        clips_by_action: dict[Action, list[Clip]] = defaultdict(list)
        for clip in clips:
            clips_by_action[clip.action].append(clip)
        for action, action_clips in clips_by_action.items():
            repository = action_clips[0].repository
            target, record = action, repository.get_record(action)
            if is_linked(action):
                record = local_copies.create_link_record(repository, action)
                target = self._create_local_copy(action, action_clips)
            states = [clip.state for clip in list_distinct_slots(action_clips)]
            slot_writer.save_states(self.transaction, repository, states, target, record)

    def restore_pose_values(self, clip: Clip, keys: Iterable[PropertyKey]) -> None:
        """Reset the channels that the bake keys, and that its source leaves to the pose."""
        state = clip.state
        fills = {key: fill for key in keys if (fill := state.tracks[key].record.fill)}
        if not fills or state.was_source_shown:
            return
        for owner in clip.repository.users.get_owners(clip.action, clip.slot):
            for key, fill in fills.items():
                if rotatable := find_rotatable(owner, key.bone):
                    name = get_attribute_name(key)
                    values = enumerate(getattr(rotatable, name))
                    values = [fill.get(index, value) for index, value in values]
                    self.transaction.set_attribute(rotatable, name, values)

    def _create_local_copy(self, action: Action, clips: Sequence[Clip]) -> Action:
        copy = self.transaction.copy_action(action)
        copy.name = clips[0].name
        for clip in clips:
            if is_read_only(clip.owner):
                raise SlerpBakeError(describe_read_only(clip))
            users = clip.repository.users
            users.reassign(self.transaction, clip.owner, clip.slot, action, copy)
            if users.is_used(action, clip.slot, clip.owner):
                self.messages.append(
                    f'Strips linked with "{clip.owner.name}" still play the linked "{clip.name}"'
                )
        copy.use_fake_user = not copy.users
        return copy


@contextmanager
def open_unit_of_work(selections: Sequence[Selection]) -> Iterator[UnitOfWork]:
    """Open a transaction, and migrate the clips that are in an earlier format."""
    with open_transaction() as transaction:
        work = UnitOfWork(transaction, list(selections))
        slots = [(clip.action, clip.slot) for clip in work.clips]
        replacements = (
            migrate_bakes(transaction, work.clips[0].repository, slots) if slots else None
        )
        if replacements is not None:
            work.reload(replacements)
        yield work


def describe_read_only(clip: Clip) -> str:
    return f'"{clip.owner.name}" is linked from another file; give it an editable library override'


def require_baked_clips(clips: Sequence[Clip]) -> list[Clip]:
    """Return the clips that are baked. Raises if none is."""
    if baked_clips := [clip for clip in clips if clip.is_baked]:
        return baked_clips
    raise SlerpBakeError(f'"{clips[0].name}" has not been baked. Bake it first')


def require_sources(clips: Iterable[Clip]) -> None:
    for clip in clips:
        if any(track.source is None for track in clip.state.tracks.values()):
            raise SlerpBakeError(
                f'The source of "{clip.name}" is missing. Undo its deletion, '
                "or use Apply to keep the bake as an ordinary action"
            )
