"""The operators. `declarations` is registered, and imports `commands` on first use."""
