package dev.slotrun.relay.spi;

import dev.slotrun.Cancellation;
import dev.slotrun.relay.RelayService;
import dev.slotrun.relay.engine.AttemptResult;
import dev.slotrun.tenants.Tenants;
import java.nio.file.Path;

/** What this machine does for a driver. Thread-safe. */
public interface DriverHost {
    /** Empties the step's folder, runs the step, and writes the attempt's log. */
    AttemptResult run(Attempt attempt, AttemptSink sink, Cancellation cancellation);

    /** INVALID unless the user or this process has each secret that the Relay selects. */
    void requireSecrets(Relay relay, String user);

    Tenants tenants();

    /** The Relays in {@code <docs>/Workflow}, and the releases beside them. */
    Releases releasesIn(Path docs);

    /** One release of the folder {@code <docs>/Workflow/<name>}. */
    Releases.Opened release(Path folder, String version);

    /** Puts the rules of the runs API in front of a driver, which is closed with the service. */
    RelayService serve(Releases releases, Driver driver);
}
