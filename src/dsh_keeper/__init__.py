"""An encrypted vault for DeepSeek Harness conversations, and a guard for its agent."""

__version__ = "1.0.0"
