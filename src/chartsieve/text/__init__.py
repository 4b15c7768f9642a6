"""Plain text: its character sets, sentences, clauses, disguises, spans and copies."""
