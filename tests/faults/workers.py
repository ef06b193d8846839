"""Simulated users of a vault. Each has its own directory, and a model of its expected files."""

import os
import random
import re
import shutil

from tests.support.sandbox import wait_until
from tests.support.secrets import make_fake_token
from vaultfs.protocol.operations.notes import Show, Update
from vaultfs.protocol.operations.recall import Recall

TOKENS = [make_fake_token() for _ in range(8)]
_PLACEHOLDER = re.compile(r"REDACTED[\w-]{32}")
_TOKEN = re.compile(r"gh[p]_\w{36}")
_NAMES = [f"{directory}/{number}.md" for directory in "abc" for number in range(8)]
_TIMEOUT_SECONDS = 90


def normalize_secrets(text):
    return _TOKEN.sub("<sealed>", text)


def normalize_placeholders(text):
    return _PLACEHOLDER.sub("<sealed>", text)


def read_notes(directory):
    return {
        str(p.relative_to(directory)): normalize_placeholders(p.read_text())
        for p in directory.rglob("*.md")
    }


class Worker:
    """`files` is the model: the expected unredacted text by relative path."""

    def __init__(self, vault, mount, name):
        self.vault, self.name, self.step_count = vault, name, 0
        self.stored, self.mounted = vault.root / name, mount / name
        self.rng = random.Random(name)
        self.files = {}
        self._pending_states = []  # the other valid states if the current step is interrupted
        for directory in "abc":
            (self.stored / directory).mkdir(parents=True)

    def run_step(self):
        self.run_action(self.rng.choice(_NAMES))
        if self._pending_states:
            self.files, self._pending_states = self._pending_states[-1], []
        self.step_count += 1

    def run_action(self, name):
        raise NotImplementedError

    def expect(self, changes):
        """Record the next state before each change. A value of None deletes the file."""
        files = (self._pending_states or [self.files])[-1] | changes
        self._pending_states.append(
            {name: text for name, text in files.items() if text is not None}
        )

    def assert_matches_model(self, directory):
        """Assert that `directory` is in a valid state: each change happened fully or not at all."""
        actual = read_notes(directory)
        for files in (self.files, *self._pending_states):
            if actual == {name: normalize_secrets(text) for name, text in files.items()}:
                self.files, self._pending_states = files, []
                return
        difference = (
            actual.items()
            ^ {name: normalize_secrets(text) for name, text in self.files.items()}.items()
        )
        raise AssertionError(f"{directory} differs from the model: {sorted(difference)}")

    def make_word(self):
        return "".join(self.rng.choices("bcdfghklmnprtvz", k=12))

    def make_text(self, secret=True):
        token = self.rng.choice(TOKENS) if secret else "nothing"
        filler = "Some words to fill the note.\n" * self.rng.randrange(40)
        return f"{self.make_word()}\nDeploy with {token} today.\n{filler}The end.\n"

    def save(self, name, text):
        if name not in self.files:
            self.expect({name: ""})
        self.expect({name: text})
        (self.mounted / name).write_text(text)

    def is_searchable(self, name, text):
        hits = self.vault.call(Recall(query=text.split()[0], mode="keyword")).results
        return f"{self.name}/{name}" in [hit.path for hit in hits]


class Editor(Worker):
    """Saves in place, by rename or over the socket, and reads its save back."""

    def run_action(self, name):
        text, variant = self.make_text(), self.rng.randrange(3)
        if variant == 0 or not self.files.get(name):
            self.save(name, text)
        elif variant == 1:
            (self.mounted / "saving").write_text(text)
            self.expect({name: text})
            (self.mounted / "saving").rename(self.mounted / name)
        else:
            shown = self.vault.call(Show(f"{self.name}/{name}"))
            self.expect({name: text})
            self.vault.call(Update(note=shown.path, checksum=shown.checksum, text=text))
        assert normalize_placeholders((self.mounted / name).read_text()) == normalize_secrets(text)


class Appender(Worker):
    """Appends through two open files at once, and sometimes directly in the vault too."""

    def run_action(self, name):
        old = self.files.get(name, "")
        if not 0 < len(old) < 4000:
            if old:  # otherwise the save is stale, and the appended lines are merged back in
                (self.mounted / name).read_bytes()
            self.save(name, self.make_text())
            return
        lines = [f"{self.make_word()} {self.rng.choice(TOKENS)} used\n" for _ in range(2)]
        path = self.mounted / name
        with open(path, "ab", buffering=0) as first, open(path, "ab", buffering=0) as second:
            if self.rng.random() < 0.3:
                self.expect({name: (old := old + "from outside\n")})
                with open(self.stored / name, "a") as external_file:
                    external_file.write("from outside\n")
            for file, line in zip((first, second), lines, strict=True):
                self.expect({name: (old := old + line)})
                file.write(line.encode())


class Renamer(Worker):
    """Moves and deletes notes and directories."""

    def run_action(self, name):
        self.change_tree(self.mounted, name)

    def change_tree(self, root, name):
        other, variant = self.rng.choice(_NAMES), self.rng.random()
        (root / name).parent.mkdir(exist_ok=True)
        (root / other).parent.mkdir(exist_ok=True)
        if name not in self.files or variant < 0.3:
            self.save(name, self.make_text())
        elif variant < 0.8:
            self.expect({name: None} | {other: self.files[name]})
            (root / name).rename(root / other)
        elif variant < 0.9 or name[0] == other[0]:
            self.expect({name: None})
            (root / name).unlink()
        else:
            for old in sorted(old for old in self.files if old[0] == other[0]):
                self.expect({old: None})
                (root / old).unlink()
            moved = {old: text for old, text in self.files.items() if old[0] == name[0]}
            self.expect(dict.fromkeys(moved) | {other[0] + old[1:]: moved[old] for old in moved})
            shutil.rmtree(root / other[0])
            (root / name[0]).rename(root / other[0])


class ExternalWriter(Renamer):
    """Moves and deletes in the vault directory, as git does. The mount must follow by itself."""

    def run_action(self, name):
        for _ in range(self.rng.randint(1, 4)):
            self.change_tree(self.stored, self.rng.choice(_NAMES))
            self.files, self._pending_states = self._pending_states[-1], []
        try:
            wait_until(self.is_mount_current, _TIMEOUT_SECONDS)
        except AssertionError:
            self.assert_matches_model(self.mounted)  # reports the difference
            raise

    def save(self, name, text):
        self.expect({name: (text := self.make_text(secret=False))})
        (self.stored / name).write_text(text)

    def is_mount_current(self):
        os.statvfs(self.mounted.parent)  # fails once the daemon has died
        try:
            return read_notes(self.mounted) == self.files
        except FileNotFoundError:
            return False


class Searcher(Worker):
    """Asserts that search finds each save immediately, and no longer finds the old text."""

    def run_action(self, name):
        old, text = self.files.get(name), self.make_text()
        self.save(name, text)
        assert self.is_searchable(name, text)
        assert not (old and self.is_searchable(name, old))
        assert not _TOKEN.search(str(self.vault.call(Recall(query="deploy today"))))


WORKER_TYPES = (Editor, Appender, Renamer, ExternalWriter, Searcher)
