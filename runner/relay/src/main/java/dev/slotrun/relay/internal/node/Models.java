package dev.slotrun.relay.internal.node;

import static dev.slotrun.relay.Failure.Kind.PERMANENT;

import dev.slotrun.relay.internal.plan.Node;
import dev.slotrun.relay.internal.plan.Provider;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.Map;
import java.util.Optional;

/** Finds the model, the address and the key for an agent, from its own settings and the service's environment. */
final class Models {
    private static final String DEFAULT_MODEL = "SLOTRUN_MODEL";

    private final Map<String, String> environment;

    /** Not a record, whose text would hold the key. */
    static final class Endpoint {
        final Node.Model model;
        final String baseUrl;
        final String key;

        private Endpoint(Node.Model model, String baseUrl, String key) {
            this.model = model;
            this.baseUrl = baseUrl;
            this.key = key;
        }
    }

    Models(Map<String, String> environment) {
        this.environment = environment;
    }

    Endpoint endpoint(Node.Agent agent) {
        Node.Model model = agent.model() == null ? defaultModel() : agent.model();
        Provider provider = model.provider();
        String key = setting(provider.keyVariable());
        String url = setting(provider.urlVariable()).replaceFirst("/+$", "");
        if (url.isEmpty() && key.isEmpty()) {
            throw new AttemptFailed(
                    PERMANENT,
                    "the provider %s has no key; set %s, or %s for a server of your own"
                            .formatted(provider.label(), provider.keyVariable(), provider.urlVariable()));
        }
        if (!key.matches("[ -~]*")) {
            throw new AttemptFailed(
                    PERMANENT, provider.keyVariable() + " holds a character that no key has; copy it again");
        }
        if (url.isEmpty()) {
            url = provider == Provider.OPENAI ? "https://api.openai.com/v1" : "https://api.anthropic.com";
        } else if (!isWebAddress(url)) {
            throw new AttemptFailed(
                    PERMANENT,
                    provider.urlVariable() + " is not an address; write it as http://HOST:PORT/PATH or https://...");
        }
        // Anthropic's own clients take the address without the version; OpenAI's take it with.
        return new Endpoint(model, provider == Provider.ANTHROPIC && !url.endsWith("/v1") ? url + "/v1" : url, key);
    }

    Optional<String> whatIsMissing(Node.Agent agent) {
        try {
            endpoint(agent);
            return Optional.empty();
        } catch (AttemptFailed missing) {
            return Optional.of("agent '%s' cannot run: %s".formatted(agent.id(), missing.reason()));
        }
    }

    private Node.Model defaultModel() {
        String setting = setting(DEFAULT_MODEL);
        if (setting.isEmpty()) {
            throw new AttemptFailed(
                    PERMANENT,
                    "no model is chosen; set %s=provider:model, or execution_llm in planning/step_config.json"
                            .formatted(DEFAULT_MODEL));
        }
        String[] parts = setting.split(":", 2);
        return Provider.named(parts[0])
                .filter(_ -> parts.length == 2 && !parts[1].isBlank())
                .map(provider -> new Node.Model(provider, parts[1], Map.of()))
                .orElseThrow(() -> new AttemptFailed(
                        PERMANENT,
                        "%s is '%s'; write openai:MODEL or anthropic:MODEL".formatted(DEFAULT_MODEL, setting)));
    }

    private String setting(String name) {
        return environment.getOrDefault(name, "").strip();
    }

    private static boolean isWebAddress(String url) {
        try {
            return url.matches("(?i)https?://.+") && new URI(url).getHost() != null;
        } catch (URISyntaxException error) {
            return false;
        }
    }
}
