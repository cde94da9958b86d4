"""Speed, memory and disk. See docs/performance.md."""
