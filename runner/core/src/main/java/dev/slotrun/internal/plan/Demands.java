package dev.slotrun.internal.plan;

import dev.slotrun.Engine;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.egress.Egress;
import dev.slotrun.egress.Network;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.site.Protections;
import dev.slotrun.internal.site.Site;
import java.util.Objects;

/** Holds what a command asks for, paths aside, against what its site and engine can give. */
final class Demands {
    private Demands() {}

    /** Returns the network that it gets. */
    static Network require(Site site, CommandSpec command) {
        if (!command.guarded() && site.host().slots()) {
            // A user with no slot is told that first.
            site.slots().requireListed(command.user());
            throw new RunnerException(Reason.GUARD_REQUIRED, "commands run in slots here; send a folder guard");
        }
        Network network = networkOf(command, site.settings().egress());
        if (command.engine() == Engine.GRAALPY) {
            GraalPyRules.require(command, site.settings().limits(), site.host());
        } else {
            new Protections(site.host()).require(command.guarded(), command.limits(), network);
        }
        return network;
    }

    private static Network networkOf(CommandSpec command, Egress egress) {
        Network asked = Objects.requireNonNullElse(command.network(), Network.NONE);
        if (command.guarded() || asked.kind() == Network.Kind.NONE) {
            return egress.grant(asked);
        }
        if (asked.kind() == Network.Kind.LISTED) {
            throw new RunnerException(
                    Reason.INVALID, "a command with no guard can get round allow_hosts; enable its folder guard");
        }
        return Network.HOST;
    }
}
