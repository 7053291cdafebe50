"""How much the mock takes and keeps. docs/server.md states the same figures."""

BODY_BYTES = 64 * 2**20
BODY_SILENCE_SECONDS = 5
NESTING = 200
CHOICES = 128
OUTPUT_TOKENS = 200_000  # over all the choices of one reply
FAULTS_IN_SPEC = 20
RULES_IN_SCOPE = 10_000  # likewise faults
SCOPES = 10_000
JOURNAL_EXCHANGES = 10_000
JOURNAL_BYTES = 128 * 2**20
STORE_BYTES = 64 * 2**20
MEMO_TOKENS = 500_000
