package dev.slotrun.models.internal.transport;

import static dev.slotrun.models.ModelException.Kind.PERMANENT;

import dev.slotrun.models.ModelException;
import dev.slotrun.models.Provider;
import java.net.URL;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A provider's address, key and proxy, from the variables that its own clients read. */
public final class Endpoint {
    private static final String AUTH_TOKEN = "ANTHROPIC_AUTH_TOKEN";
    private static final String AZURE_HOST = "(?i).*\\.(openai|cognitiveservices|services\\.ai)\\.azure\\.(com|us|cn)";

    /** A shorter key is a placeholder. */
    private static final int SHORTEST_KEY = 8;

    private static final int LONGEST_SHOWN = 1500;

    final Provider provider;
    final String keyVariable;
    final URL url;
    final Map<String, String> headers = new LinkedHashMap<>();
    final @Nullable HttpProxy proxy;
    private final List<String> secrets = new ArrayList<>();

    /** Throws {@link ModelException} for a setting that is missing or wrong, and never quotes it. */
    public Endpoint(Provider provider, Map<String, String> environment) {
        this.provider = provider;
        boolean byToken = provider == Provider.ANTHROPIC
                && setting(environment, provider.keyVariable()).isEmpty()
                && !setting(environment, AUTH_TOKEN).isEmpty();
        keyVariable = byToken ? AUTH_TOKEN : provider.keyVariable();
        String key = setting(environment, keyVariable);
        String base = setting(environment, provider.urlVariable());
        if (base.isEmpty() && key.isEmpty()) {
            throw wrong("the provider %s has no key; set %s, or %s for a server of your own"
                    .formatted(provider.label(), keyVariable, provider.urlVariable()));
        }
        if (!key.matches("[ -~]*")) {
            throw wrong(keyVariable + " holds a character that no key has; copy it again");
        }
        url = operationAt(base.isEmpty() ? defaultBase() : base);
        proxy = HttpProxy.toReach(url, environment).orElse(null);
        authorize(key, byToken);
        secrets.add(key);
        secrets.addAll(proxy == null ? List.of() : proxy.secrets());
        for (String parameter : query().split("&", -1)) {
            if (!parameter.startsWith("api-version=")) {
                secrets.add(parameter.substring(parameter.indexOf('=') + 1));
            }
        }
    }

    /** For any text that quotes a server, which may quote the key that it refuses. Masked before it is cut. */
    public String shown(String text) {
        String masked = text;
        for (String secret : secrets) {
            masked = secret.length() < SHORTEST_KEY ? masked : masked.replace(secret, "***");
        }
        return masked.length() <= LONGEST_SHOWN
                ? masked
                : masked.substring(0, LONGEST_SHOWN / 2) + " [...] "
                        + masked.substring(masked.length() - LONGEST_SHOWN / 2);
    }

    private String defaultBase() {
        return provider == Provider.OPENAI ? "https://api.openai.com/v1" : "https://api.anthropic.com";
    }

    /** The query stays. Azure's portal shows either the bare host or the operation's whole address. */
    private URL operationAt(String base) {
        URL given = Address.parse(base)
                .orElseThrow(() -> wrong(provider.urlVariable()
                        + " is not an address; write it as http://HOST:PORT/PATH or https://..."));
        if (given.getUserInfo() != null) {
            throw wrong("%s holds a user or a password; remove that, and set %s"
                    .formatted(provider.urlVariable(), keyVariable));
        }
        String path = given.getPath().replaceFirst("/+$", "");
        if (provider == Provider.ANTHROPIC) {
            // Anthropic's own clients take the address without the version; OpenAI's take it with.
            path = path.replaceFirst("/v1(/messages)?$", "") + "/v1/messages";
        } else if (path.isEmpty() && given.getHost().matches(AZURE_HOST)) {
            path = "/openai/v1/chat/completions";
        } else {
            path = path.replaceFirst("/chat/completions$", "") + "/chat/completions";
        }
        String query = given.getQuery() == null ? "" : "?" + given.getQuery();
        return Address.parse(given.getProtocol() + "://" + given.getAuthority() + path + query)
                .orElseThrow();
    }

    private void authorize(String key, boolean byToken) {
        if (provider == Provider.ANTHROPIC) {
            headers.put("anthropic-version", "2023-06-01");
        }
        if (key.isEmpty()) {
            return;
        }
        if (provider == Provider.ANTHROPIC && !byToken) {
            headers.put("x-api-key", key);
            return;
        }
        headers.put("Authorization", "Bearer " + key);
        // Azure's dated versions take a key only here. An Entra token, which is a JWT, is not one.
        if (provider == Provider.OPENAI && query().contains("api-version=") && !key.startsWith("eyJ")) {
            headers.put("api-key", key);
        }
    }

    private String query() {
        return Objects.requireNonNullElse(url.getQuery(), "");
    }

    static String setting(Map<String, String> environment, String name) {
        return environment.getOrDefault(name, "").strip();
    }

    static ModelException wrong(String message) {
        return new ModelException(PERMANENT, message);
    }
}
