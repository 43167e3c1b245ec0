"""Reports on trained models, and the measurements behind the published figures."""
