"""The file of a saved fit, as docs/saving.md describes it. Nothing here knows what a fit is."""
