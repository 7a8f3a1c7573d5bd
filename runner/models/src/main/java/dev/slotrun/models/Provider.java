package dev.slotrun.models;

import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;

/** The model protocols that agents speak. */
public enum Provider {
    OPENAI,
    ANTHROPIC;

    public static Optional<Provider> named(String name) {
        return Arrays.stream(values())
                .filter(provider -> provider.label().equals(name))
                .findFirst();
    }

    /** The name that users write. */
    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }

    public String keyVariable() {
        return name() + "_API_KEY";
    }

    public String urlVariable() {
        return name() + "_BASE_URL";
    }
}
