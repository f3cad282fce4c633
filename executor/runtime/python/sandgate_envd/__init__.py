"""The agent in a machine: it does what E2B's SDKs ask of a sandbox, and is as little trusted as
any code there."""
