"""What the rest of the runtime is built on: a process's services, and a session's setup and location."""
