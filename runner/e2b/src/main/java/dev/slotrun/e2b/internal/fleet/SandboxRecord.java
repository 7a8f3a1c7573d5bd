package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.e2b.E2bSettings;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What is stored of a sandbox, as JSON with these names. {@code state} is what was last promised, and the sandbox is
 * brought into line with it after a crash. Times are milliseconds since 1970.
 */
public record SandboxRecord(
        String id, String owner, Spec spec, Outbound outbound, State state, long startedAt, long endAt) {

    public enum State {
        RUNNING,
        /** Paused with its memory. */
        FROZEN,
        /** Paused with its files alone. */
        STOPPED
    }

    /**
     * What is fixed at creation.
     *
     * @param onTimeout the state that expiry leads to, or null for the end
     */
    public record Spec(
            String template,
            String image,
            E2bSettings.Size size,
            Map<String, String> metadata,
            Map<String, String> env,
            List<Mount> mounts,
            int timeoutSeconds,
            @Nullable State onTimeout,
            boolean autoResume,
            Access access) {}

    public record Mount(String name, String path, String volumeId) {}

    /** {@code hostMask} is what listeners see as Host, or empty for the client's own. */
    public record Access(String token, String trafficToken, boolean secure, boolean publicTraffic, String hostMask) {}

    SandboxRecord with(State next, long deadline) {
        return new SandboxRecord(id, owner, spec, outbound, next, startedAt, deadline);
    }

    SandboxRecord with(Outbound rules) {
        return new SandboxRecord(id, owner, spec, rules, state, startedAt, endAt);
    }

    SandboxRecord readyAt(long now) {
        return new SandboxRecord(id, owner, spec, outbound, state, now, now + spec.timeoutSeconds() * 1000L);
    }
}
