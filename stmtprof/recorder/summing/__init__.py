"""From the ledger of a run, which knows counters and addresses, to a profile, which knows statements."""
