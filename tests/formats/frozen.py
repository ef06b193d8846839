"""The contents of the frozen vaults. Their keys are all zero bytes, and protect nothing."""

from pathlib import Path

FIXTURE_DIRECTORY = Path(__file__).parent
VAULT_ID = "f" * 32
# State paths contain a hash of the vault's path. In a fixture, this word replaces the hash.
PATH_HASH_MARKER = "PLACE"

PASSPHRASE = "frozen"
TOKEN_DIGITS = "0" * 48
KEYWORD = "Bluebird"
SEALED_VALUES = (KEYWORD, "gh" + "p_" + "Fr0zenVau1t9" * 3)
DEPLOY_TEXT = "{} deploys with {}".format(*SEALED_VALUES)
FORGOTTEN_TEXT = "the quokka merger"
SUPERSEDED_NOTE = "\ufeff---\r\n# why\r\nstatus: 'accepted'\r\n---\r\nOrders use MySQL\r\n"

# In the `-pending` fixtures only.
PREVIEWED_TEXT = "the numbat lease"
INTERRUPTED_TEXT = "the wombat audit"
DISABLED_PROJECT = "/srv/private"

# In `packs-1` only: enough values to be sealed as a pack.
CONTACTS_TEXT = "".join(f"member{number}@frozen-vault.net\n" for number in range(70))


def get_path_hash(vault):
    return vault.home.state.name.rpartition("-")[2]
