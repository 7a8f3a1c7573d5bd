package dev.slotrun.artifacts.internal.live;

import dev.slotrun.artifacts.Servers;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What a server says of itself, or of a child.
 *
 * @param operations null for all
 * @param children null if it has no such list
 */
record Card(
        String name,
        String path,
        @Nullable List<?> operations,
        @Nullable List<Card> children) {
    static final String USUAL_PATH = "/agentenv";

    private static final Duration TIMEOUT = Duration.ofSeconds(10);

    /** A gateway's card describes every tool of every child. */
    static final int LARGEST_BYTES = 4 << 20;

    /** It is added to the base URL, so any other start could change the host or the port. */
    private static final Pattern PATH = Pattern.compile("/(?:[A-Za-z0-9._~!$&'()*+,;=:@/-]|%[0-9A-Fa-f]{2}){0,500}");

    /** Empty for a legacy server. */
    static Optional<Card> read(Servers.Url server) throws CallFailed, InterruptedIOException {
        try {
            byte[] json = new Wire(Matching.CARD, server + "/.well-known/agent-env.json", TIMEOUT, LARGEST_BYTES).get();
            return Optional.of(of(Service.object(Matching.CARD, json)));
        } catch (CallFailed failure) {
            if (failure.code.equals("http_404")) {
                return Optional.empty();
            }
            throw failure;
        }
    }

    boolean hasPlainPath() {
        return PATH.matcher(path).matches();
    }

    boolean serves(String operation) {
        return operations == null || operations.contains(operation);
    }

    private static Card of(Map<?, ?> fields) {
        return new Card(
                Objects.toString(fields.get("name"), ""),
                Objects.toString(fields.get("url"), USUAL_PATH),
                fields.get("capabilities") instanceof Map<?, ?> can && can.get("operations") instanceof List<?> list
                        ? list
                        : null,
                fields.get("children_environments") instanceof List<?> list
                        ? list.stream()
                                .filter(Map.class::isInstance)
                                .map(child -> of((Map<?, ?>) child))
                                .toList()
                        : null);
    }
}
