"""A gated command's way out of its own network.

The kernel holds each `connect`, `bind` and `listen` of the command, and asks the gate. The gate copies the address,
judges it, connects a new socket in the host's network, and puts that in the place of the command's own. No byte of a
connection passes through the launcher, and no client needs to know of it.

A command can change its descriptors and its memory while the gate looks, so the kernel is never told to go on with a
call on a TCP socket: the gate makes it. Where it goes on with a call on another kind, a TCP socket that was swapped in
meanwhile is stopped by Landlock, or before Linux 6.7 by a filter that is locked onto it.

`passages`, `networks` and `routes` run in the supervisor. The rest runs in the gate, with one thread for each command.
"""
