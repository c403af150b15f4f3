"""`trace`: runs a call as written, records each step, and shows it as a table or a page."""
