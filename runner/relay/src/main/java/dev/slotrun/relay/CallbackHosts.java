package dev.slotrun.relay;

import dev.slotrun.base.Sha256;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.Base64;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import javax.crypto.Mac;
import org.jspecify.annotations.Nullable;

/** Where a service may post ended runs, and the key that it signs them with. */
public final class CallbackHosts {
    public static final String SECRET_VARIABLE = "SLOTRUN_WEBHOOK_SECRET";
    public static final CallbackHosts NONE = new CallbackHosts(Set.of(), new byte[0]);

    private static final String PREFIX = "whsec_";
    /** As Standard Webhooks asks. */
    private static final int SHORTEST_KEY = 24;

    private static final int LONGEST_URL = 2048;

    private final Set<String> hosts;
    private final byte[] key;

    private CallbackHosts(Set<String> hosts, byte[] key) {
        this.hosts = hosts;
        this.key = key;
    }

    /** Throws {@link IllegalArgumentException} for an entry that is not {@code HOST:PORT}, or a secret that is missing or malformed. */
    public static CallbackHosts of(List<String> entries, @Nullable String secret) {
        Set<String> hosts = new HashSet<>();
        for (String entry : entries) {
            hosts.add(hostOf("http://" + entry)
                    .filter(entry::equalsIgnoreCase)
                    .orElseThrow(() -> new IllegalArgumentException(
                            "--callback-host %s is not a host and a port; write it like hooks.example.com:443"
                                    .formatted(entry))));
        }
        return hosts.isEmpty()
                ? NONE
                : new CallbackHosts(hosts, keyOf(Objects.toString(secret, "").strip()));
    }

    private static byte[] keyOf(String secret) {
        String refusal =
                "--callback-host needs %s, which is %s and %d or more bytes in Base64; make one with: echo %s$(openssl rand -base64 32)"
                        .formatted(SECRET_VARIABLE, PREFIX, SHORTEST_KEY, PREFIX);
        try {
            byte[] key = secret.startsWith(PREFIX)
                    ? Base64.getDecoder().decode(secret.substring(PREFIX.length()))
                    : new byte[0];
            if (key.length >= SHORTEST_KEY) {
                return key;
            }
        } catch (IllegalArgumentException _) {
            // Its message would quote a part of the secret.
        }
        throw new IllegalArgumentException(refusal);
    }

    boolean isEmpty() {
        return hosts.isEmpty();
    }

    /** INVALID unless the URL's host and port are listed. */
    void require(String url) {
        String host = hostOf(url)
                .orElseThrow(() -> new RelayException(
                        RelayException.Reason.INVALID,
                        "callback_url must be an http or https URL of at most %d characters, with no user or password"
                                .formatted(LONGEST_URL)));
        if (!hosts.contains(host)) {
            throw new RelayException(
                    RelayException.Reason.INVALID,
                    "callback_url names a host that is not listed; ask the operator for --callback-host " + host);
        }
    }

    Mac newMac() {
        return Sha256.newMac(key);
    }

    static Optional<String> hostOf(String url) {
        try {
            URI parsed = new URI(url);
            String scheme = Objects.toString(parsed.getScheme(), "").toLowerCase(Locale.ROOT);
            if (url.length() > LONGEST_URL
                    || !List.of("http", "https").contains(scheme)
                    || parsed.getHost() == null
                    || parsed.getRawUserInfo() != null
                    || parsed.getPort() > 65535) {
                return Optional.empty();
            }
            int port = parsed.getPort() >= 0 ? parsed.getPort() : scheme.equals("http") ? 80 : 443;
            return Optional.of(parsed.getHost().toLowerCase(Locale.ROOT) + ":" + port);
        } catch (URISyntaxException malformed) {
            return Optional.empty();
        }
    }
}
