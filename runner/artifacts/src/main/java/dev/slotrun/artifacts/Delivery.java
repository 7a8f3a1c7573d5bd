package dev.slotrun.artifacts;

import dev.slotrun.artifacts.internal.live.DataFolder;
import dev.slotrun.artifacts.internal.live.Handover;
import dev.slotrun.artifacts.internal.live.SignedUrls;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.staging.PlainPaths;
import java.nio.file.Path;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** How a server gets the files that a load names. */
public final class Delivery {
    final Function<Progress, Handover> opener;
    final Loader.@Nullable Legacy legacy;

    private Delivery(Function<Progress, Handover> opener, Loader.@Nullable Legacy legacy) {
        this.opener = opener;
        this.legacy = legacy;
    }

    /**
     * By signed URLs of the caller's web server.
     *
     * @param site its base URL, as the server at that address reaches it. It is asked before any reset.
     */
    public static Delivery fromSite(Downloads downloads, Function<Servers.Address, Servers.Url> site) {
        return new Delivery(_ -> new SignedUrls(downloads.signer, site, false), null);
    }

    /** By URLs that the storage presigns, as S3 does. Where it cannot, as {@link #fromSite}. */
    public static Delivery fromStorageOrSite(Downloads downloads, Function<Servers.Address, Servers.Url> site) {
        return new Delivery(_ -> new SignedUrls(downloads.signer, site, true), null);
    }

    /**
     * By {@code file://} URLs of copies that anyone can read.
     *
     * @param seenAs the folder's absolute path as the servers see it, or null for the same
     * @param legacy what a server without a card is, or null to refuse one
     */
    public static Delivery inFolder(Path folder, @Nullable String seenAs, Loader.@Nullable Legacy legacy) {
        if (seenAs != null && (!seenAs.startsWith("/") || seenAs.codePoints().anyMatch(PlainPaths::isUnprintable))) {
            throw Refusals.invalid(PlainPaths.quote(seenAs) + " is not an absolute path; write it like /data");
        }
        String seen = Objects.requireNonNullElse(seenAs, folder.toAbsolutePath().toString());
        return new Delivery(progress -> new DataFolder(folder, seen.replaceFirst("/+$", ""), progress), legacy);
    }
}
