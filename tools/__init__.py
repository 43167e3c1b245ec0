"""Commands that build, measure and publish the project's own files and figures. They are not installed."""
