package dev.slotrun.artifacts.internal.live;

import dev.slotrun.artifacts.ArtifactFile;
import dev.slotrun.artifacts.Downloads;
import dev.slotrun.artifacts.Servers;
import dev.slotrun.artifacts.internal.catalog.StoredFile;
import dev.slotrun.artifacts.internal.download.Signer;
import dev.slotrun.base.Parallel;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Gatherers;

/** Hands files over by URLs that expire. */
public final class SignedUrls implements Handover {
    private static final int LOOKS_AT_ONCE = 8;

    private final Signer signer;
    private final Function<Servers.Address, Servers.Url> site;
    private final boolean mayPresign;

    /** Of the environments whose files the storage does not serve itself. */
    private final Map<String, Servers.Url> sites = new HashMap<>();

    private final List<ArtifactFile> lent = new ArrayList<>();

    public SignedUrls(Signer signer, Function<Servers.Address, Servers.Url> site, boolean mayPresign) {
        this.signer = signer;
        this.site = site;
        this.mayPresign = mayPresign;
    }

    @Override
    public void prepare(List<Target> targets) throws IOException {
        List<StoredFile> stored = new ArrayList<>();
        for (Target target : targets) {
            for (ArtifactFile file : target.seed().files().values()) {
                if (file instanceof StoredFile inStore) {
                    stored.add(inStore);
                } else {
                    lent.add(file);
                }
            }
            ArtifactFile first = target.seed().files().firstEntry().getValue();
            if (!mayPresign || presign(first, Duration.ofSeconds(1)).isEmpty()) {
                sites.put(
                        target.seed().name(), site.apply(target.service().url().address()));
                signer.sign(first, Instant.EPOCH); // so that a key that cannot be had stops every load
            }
        }
        var shares = stored.stream()
                .gather(Gatherers.windowFixed(stored.size() / LOOKS_AT_ONCE + 1))
                .toList();
        Parallel.forEach(shares, LOOKS_AT_ONCE, share -> {
            for (StoredFile file : share) {
                file.requirePresent();
            }
        });
    }

    @Override
    public Map<String, String> uris(Target target, Duration validFor) throws IOException {
        Servers.Url own = sites.get(target.seed().name());
        Instant expires = Instant.now().plus(validFor);
        Duration wholeSeconds = Duration.ofSeconds(Math.ceilDiv(validFor.toNanos(), 1_000_000_000));
        Map<String, String> uris = new HashMap<>();
        for (var file : target.seed().files().entrySet()) {
            uris.put(
                    file.getKey(),
                    own == null
                            ? presign(file.getValue(), wholeSeconds)
                                    .orElseThrow()
                                    .toString()
                            : own + Downloads.PATH + "/" + signer.sign(file.getValue(), expires));
        }
        return uris;
    }

    @Override
    public String pathOfLoneFile(Seed seed) {
        throw new AssertionError("only a delivery in a folder admits a legacy server");
    }

    @Override
    public boolean servesBytes() {
        return !sites.isEmpty();
    }

    @Override
    public void close() {
        lent.forEach(signer::withdraw);
    }

    private static Optional<URI> presign(ArtifactFile file, Duration validFor) throws IOException {
        return file instanceof StoredFile stored
                ? stored.holdings().presignBlob(stored.sha256(), validFor)
                : Optional.empty();
    }
}
