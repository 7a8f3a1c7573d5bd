"""The launcher: the only privileged code. It applies requests, and runs no code of a user's before that is confined.

    guardian (main)     checks the host, listens, and removes what is left once the supervisor is gone
      supervisor        pid 1 of a namespace, so that its death ends every command. Prepares cells, mounts their
        |               grants, keeps the bases' images, relays logs and reports exits.
        +- gate         makes the connections of commands whose network is gated (see the package `egress`)
           +- starter   a tiny C program that only forks
              +- keeper pid 1 of one command's namespace; ends that command's whole tree
                 +- worker   waits in its cell, drops its privileges, and execs a program or resumes a base
      warden            only with a sandbox folder: starts long-lived sandboxes (see the package `sandboxes`)

Started by root, workers become slots. Started by anyone else, they keep that user's id inside a user namespace.
Where namespaces cannot be made, a keeper is a subreaper.
"""
