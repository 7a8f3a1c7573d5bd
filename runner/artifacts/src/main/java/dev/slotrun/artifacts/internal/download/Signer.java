package dev.slotrun.artifacts.internal.download;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.internal.catalog.StoredFile;
import dev.slotrun.artifacts.internal.model.Blob;
import dev.slotrun.artifacts.internal.store.Holdings;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.net.URLEncoder;
import java.time.Instant;
import java.util.Base64;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

/**
 * Writes and reads {@code <ticket>/<filename>?expires=&signature=}. A ticket says all that a download needs, so none
 * reads a document, and the signature covers the ticket, the filename and the expiry. Thread-safe.
 */
public final class Signer {
    /** Begins the ticket of a stored file, and is its format's version. */
    private static final String STORED = "1";

    private final SigningKey key;
    private final Function<String, Holdings> holdings;
    private final Map<String, ArtifactFile> lent = new ConcurrentHashMap<>();

    public Signer(SigningKey key, Function<String, Holdings> holdings) {
        this.key = key;
        this.holdings = holdings;
    }

    /** A file that is not in the store can be had from this signer alone, until it is {@linkplain #withdraw withdrawn}. */
    public String sign(ArtifactFile file, Instant expires) throws IOException {
        String ticket;
        if (file instanceof StoredFile stored) {
            String facts = String.join(
                    "\n",
                    STORED,
                    stored.holdings().user,
                    stored.artifact().toString(),
                    stored.sha256(),
                    Long.toString(stored.size()));
            ticket = Base64.getUrlEncoder().withoutPadding().encodeToString(facts.getBytes(UTF_8));
        } else {
            ticket = UUID.randomUUID().toString();
            lent.put(ticket, file);
        }
        String filename = PlainPaths.name(file.path());
        String until = Long.toString(expires.getEpochSecond());
        return "%s/%s?expires=%s&signature=%s"
                .formatted(
                        ticket,
                        URLEncoder.encode(filename, UTF_8).replace("+", "%20"),
                        until,
                        key.sign(signed(ticket + "/" + filename, until)));
    }

    public void withdraw(ArtifactFile file) {
        lent.values().remove(file);
    }

    /** The path is the ticket and the filename, decoded. */
    public Optional<ArtifactFile> find(String path, String expires, String signature, Instant now) throws IOException {
        if (!expires.matches("[0-9]{1,18}")
                || Long.parseLong(expires) < now.getEpochSecond()
                || !key.signed(signed(path, expires), signature)) {
            return Optional.empty();
        }
        String ticket = PlainPaths.parent(path);
        ArtifactFile held = lent.get(ticket);
        if (held != null) {
            return Optional.of(held);
        }
        String[] facts = new String(Base64.getUrlDecoder().decode(ticket), UTF_8).split("\n", -1);
        return facts.length == 5 && facts[0].equals(STORED)
                ? Optional.of(new StoredFile(
                        holdings.apply(facts[1]),
                        ArtifactRef.parse(facts[2]),
                        PlainPaths.name(path),
                        "application/octet-stream",
                        new Blob(facts[3], Long.parseLong(facts[4]), false)))
                : Optional.empty();
    }

    private static String signed(String path, String expires) {
        return expires + "\n" + path;
    }
}
