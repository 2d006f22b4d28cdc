"""Emits the IR as C++17. The native engine and `export` use the same generated code."""
