package dev.slotrun.e2b.internal.templates;

import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.http.Fields;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An OCI image, such as {@code python:3.13}. {@code login} is {@code name:password}, or empty. */
record ImageName(String reference, String login) {
    private static final Pattern PLAIN = Pattern.compile("[a-zA-Z0-9][\\w.:/@-]{0,511}");
    private static final Pattern ON_LOOPBACK = Pattern.compile("(?:localhost|127\\.0\\.0\\.1):([1-9]\\d{0,4})/.*");

    static ImageName parse(String reference, Fields registry) {
        if (!PLAIN.matcher(reference).matches() || reference.contains("://")) {
            throw Refusals.invalid(
                    "'%.200s' does not name an image; write one like python:3.13 or registry.example.com/team/app:1"
                            .formatted(reference));
        }
        return switch (registry.text("type", "")) {
            case "" -> new ImageName(reference, "");
            case "registry" ->
                new ImageName(reference, registry.requiredText("username") + ":" + registry.requiredText("password"));
            case String type ->
                throw Refusals.invalid(
                        "a registry of the type '%.40s' is not supported by Slotrun; pass a username and a password, such as the cloud's login token"
                                .formatted(type));
        };
    }

    String registry() {
        String first = reference.split("/", 2)[0];
        return reference.contains("/") && first.matches(".*[.:].*|localhost") ? first : "docker.io";
    }

    /** The registry's port, if that is on the host's loopback. */
    Optional<Integer> loopbackPort() {
        Matcher found = ON_LOOPBACK.matcher(reference);
        return found.matches() ? Optional.of(Integer.parseInt(found.group(1))) : Optional.empty();
    }

    @Override
    public String toString() {
        return reference;
    }
}
