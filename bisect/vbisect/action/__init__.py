"""The GitHub Action: `action.yml` only installs vbisect, and starts this package."""
