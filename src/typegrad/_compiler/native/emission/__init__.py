"""From scheduled statements to LLVM."""
