from release_fixtures import compiled, old, release

__all__ = ["compiled", "old", "release"]
