package dev.slotrun.app.cli;

import dev.slotrun.egress.Egress;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** What every step with a network reaches. */
public final class EgressOptions {
    enum Mode {
        PUBLIC,
        HOST
    }

    @Option(
            names = "--egress",
            paramLabel = "public|host",
            description = "A step's network: its own, with public addresses, or the host's. Default: public.")
    private Mode mode = Mode.PUBLIC;

    @Option(
            names = "--allow-host",
            paramLabel = "HOST",
            description = "Let every step with a network reach it, such as 127.0.0.1:5432.")
    private List<String> hosts = new ArrayList<>();

    public Egress egress() {
        return new Egress(mode == Mode.HOST, Values.hosts(hosts).hosts());
    }
}
