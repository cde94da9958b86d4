"""Moving a project's dependencies as far forward as its tests allow."""
