"""The sections of a project file that belong to one method."""
