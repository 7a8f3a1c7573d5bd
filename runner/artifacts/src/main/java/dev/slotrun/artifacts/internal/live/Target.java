package dev.slotrun.artifacts.internal.live;

import dev.slotrun.artifacts.LoadReport;

/** An environment, and the service that takes it. */
public record Target(Seed seed, Service service) {
    public LoadReport.Failure failure(CallFailed call, LoadReport.Reset reset) {
        return call.of(seed.name(), service.url(), reset);
    }
}
