package dev.slotrun.relay.internal.node;

import dev.slotrun.models.Models;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.spi.Relay;
import dev.slotrun.tenants.TenantException;
import dev.slotrun.tenants.UserSecrets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What a user's run is given: their own secrets and provider keys, and for the rest the service's. */
record Credentials(Map<String, String> environment, UserSecrets own) {
    /** Not the addresses, with which a user could point the service at any host. */
    private static final List<List<String>> KEYS_OF_PROVIDERS =
            List.of(List.of("OPENAI_API_KEY"), List.of("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"));

    Secrets secretsOf(Relay relay, String user) {
        List<String> selected = relay.manifest().secrets();
        return new Secrets(environment, read(user, selected), selected);
    }

    /** A sentence for each selected secret that neither has. */
    List<String> missing(Relay relay, String user) {
        return unset(relay, user).stream().map(Credentials::missing).toList();
    }

    List<String> unset(Relay relay, String user) {
        List<String> lacking = relay.manifest().secrets().stream()
                .filter(name -> !environment.containsKey(Secrets.PREFIX + name))
                .toList();
        Set<String> owned = read(user, lacking).keySet();
        return lacking.stream().filter(name -> !owned.contains(name)).toList();
    }

    static String missing(String name) {
        return "the secret %s is selected in workflow.json; set %s%s in Slotrun's environment, or give the user a secret of that name"
                .formatted(name, Secrets.PREFIX, name);
    }

    Models modelsOf(String user) {
        Map<String, String> given = new HashMap<>(environment);
        for (List<String> names : KEYS_OF_PROVIDERS) {
            Map<String, String> keys = read(user, names);
            if (!keys.isEmpty()) {
                given.keySet().removeAll(names);
                given.putAll(keys);
            }
        }
        return new Models(given);
    }

    /** A value that cannot be read is never replaced by the service's. */
    private Map<String, String> read(String user, List<String> names) {
        try {
            return names.isEmpty() ? Map.of() : own.valuesOf(user, names);
        } catch (TenantException failure) {
            throw new Unusable(failure);
        }
    }

    static final class Unusable extends RelayException {
        private static final long serialVersionUID = 1L;

        Unusable(String message) {
            super(Reason.INVALID, message);
        }

        Unusable(TenantException failure) {
            super(
                    failure.reason() == TenantException.Reason.UNAVAILABLE ? Reason.UNAVAILABLE : Reason.STORAGE,
                    String.valueOf(failure.getMessage()),
                    failure);
        }
    }
}
