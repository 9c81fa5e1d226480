"""The edits that make a function match its planned outlines."""
