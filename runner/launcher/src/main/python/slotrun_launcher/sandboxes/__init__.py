"""Long-lived sandboxes. Only a launcher with a sandbox folder imports this, at its first sandbox request.

    guardian
      +- supervisor     hands each connection of kind `sandbox` to the warden
      +- warden         root, outside the supervisor's pid namespace. Passes `attach` connections on to an agent.
           +- one child for each other request, which dies with the launcher
    agent               pid 1 of a sandbox and root only inside it. It has cgroups of its own and no parent here, so
                        it outlives the launcher. Its code is `slotrun_agent`, from runner/e2b.
    slirp4netns         one for each sandbox with a network, in that sandbox's cgroups

Requests name sandboxes, images and volumes by id. No path that the service sends is ever opened on the host.
"""
