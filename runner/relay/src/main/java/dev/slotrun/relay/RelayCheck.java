package dev.slotrun.relay;

import dev.slotrun.relay.internal.load.RelayReader;
import dev.slotrun.relay.internal.node.NodeRunner;
import dev.slotrun.relay.spi.Relay;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The whole check of a Relay: its files, its graph and the syntax of its Python. */
public final class RelayCheck {
    private RelayCheck() {}

    /**
     * Returns the Relay if nothing is wrong with it. Its Python is compiled, not run, in the slot of {@code user}.
     *
     * @throws InvalidRelayException with every problem found
     */
    public static Relay load(Path folder, NodeRunner nodes, String user) {
        Relay relay;
        try {
            relay = Relay.load(folder);
        } catch (InvalidRelayException invalid) {
            List<Problem> all = new ArrayList<>(invalid.problems());
            all.addAll(nodes.syntaxProblems(folder.resolve("code"), user));
            throw new InvalidRelayException(folder, all);
        }
        List<Problem> problems = nodes.syntaxProblems(relay.codeRoot(), user);
        if (!problems.isEmpty()) {
            throw new InvalidRelayException(folder, problems);
        }
        return relay;
    }

    /** The fields that Slotrun ignores, which may be slips. */
    public static List<Problem> warnings(Path folder) {
        return RelayReader.warnings(folder);
    }
}
