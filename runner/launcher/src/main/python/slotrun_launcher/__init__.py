"""The launcher: the only privileged code. It applies requests and decides nothing.

    guardian (main)     checks the host, listens, and removes what is left once the supervisor is gone
      supervisor        pid 1 of a namespace, so that its death ends every command. Prepares a cell for each
        |               connection, relays logs and reports the exit. It never reads a request.
        +- init         pid 1 of one command's namespace; killing it ends that command's whole tree
        +- zygote       the configured Python, loaded; it only forks
             +- worker  waits in its cell, reads the request, confines itself and becomes the command
      warden            only with a sandbox folder: starts long-lived sandboxes (see the package `sandboxes`)

Started by root, workers become slots. Started by anyone else, they keep that user's id inside a user namespace.
Where namespaces cannot be made, there is no init, and a keeper above each worker ends its tree.
"""
