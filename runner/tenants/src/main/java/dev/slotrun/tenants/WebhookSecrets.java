package dev.slotrun.tenants;

import dev.slotrun.base.JsonText;
import dev.slotrun.base.Sha256;
import dev.slotrun.tenants.internal.Cabinet;
import dev.slotrun.tenants.internal.Seal;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The secret of each webhook. It is the operator's and no user's, so no key can read or replace one. */
public final class WebhookSecrets {
    private static final Pattern FORM = Pattern.compile("[!-~]{16,256}");

    private final Cabinet cabinet;
    private final Seal seal;

    WebhookSecrets(Cabinet cabinet, Seal seal) {
        this.cabinet = cabinet;
        this.seal = seal;
    }

    /** Replaces it with the one that was chosen, or else with a random one, and returns that. */
    public String set(String relayId, String webhookId, @Nullable String chosen) {
        if (chosen != null && !FORM.matcher(chosen).matches()) {
            throw new TenantException(
                    TenantException.Reason.INVALID,
                    "a webhook's secret is 16 to 256 ASCII characters, with no space; leave it out to have one made");
        }
        byte[] random = new byte[32];
        new SecureRandom().nextBytes(random);
        String secret = chosen == null ? HexFormat.of().formatHex(random) : chosen;
        String place = placeOf(relayId, webhookId);
        cabinet.write(place, JsonText.object("sealed", seal.close(place, secret)));
        return secret;
    }

    public Optional<String> find(String relayId, String webhookId) {
        String place = placeOf(relayId, webhookId);
        return cabinet.read(place).map(entry -> seal.open(place, entry.text("sealed")));
    }

    private static String placeOf(String relayId, String webhookId) {
        return "webhooks/" + Sha256.hex(webhookId + "/" + relayId);
    }
}
