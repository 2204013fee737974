"""The panel in DSH's web UI. `adapter/panel.js` forwards its requests, and `adapter/ui/` draws the answers."""
