"""The programs behind code contexts. They are copied into each sandbox and run there, on its own interpreters."""
