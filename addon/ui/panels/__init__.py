"""The sidebar. `declarations` is registered, and imports the other modules on first use."""
