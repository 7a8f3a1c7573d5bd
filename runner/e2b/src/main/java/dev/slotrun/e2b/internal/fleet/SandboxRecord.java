package dev.slotrun.e2b.internal.fleet;

import dev.slotrun.e2b.E2bSettings;
import dev.slotrun.e2b.internal.wire.Wire;
import java.util.List;
import java.util.Map;
import java.util.Objects;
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
     * @param alias absent from the records of earlier releases, like {@code setup}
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
            Access access,
            String alias,
            Setup setup) {
        public Spec {
            alias = Objects.requireNonNullElse(alias, template);
            setup = Objects.requireNonNullElse(setup, Setup.NONE);
        }
    }

    public record Mount(String name, String path, String volumeId) {}

    /** {@code hostMask} is what listeners see as Host, or empty for the client's own. */
    public record Access(String token, String trafficToken, boolean secure, boolean publicTraffic, String hostMask) {
        static Access withNewTokens(boolean secure, boolean publicTraffic, String hostMask) {
            return new Access(Wire.randomHex(32), Wire.randomHex(32), secure, publicTraffic, hostMask);
        }
    }

    /** One that has yet to start. */
    static SandboxRecord planned(String owner, Spec spec, Outbound outbound) {
        return new SandboxRecord("s" + Wire.randomHex(10), owner, spec, outbound, State.RUNNING, 0, Long.MAX_VALUE);
    }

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
