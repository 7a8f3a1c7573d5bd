package dev.slotrun.temporal.internal.store;

import static dev.slotrun.base.TrustedPaths.Reason.HELD;
import static dev.slotrun.base.TrustedPaths.Reason.OWN;

import com.google.common.base.Suppliers;
import com.google.common.base.Throwables;
import dev.slotrun.artifacts.Storage;
import dev.slotrun.base.Budget;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.RunSummary.Status;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.auth.credentials.AwsCredentialsProvider;
import software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider;
import software.amazon.awssdk.awscore.defaultsmode.DefaultsMode;
import software.amazon.awssdk.core.checksums.RequestChecksumCalculation;
import software.amazon.awssdk.core.checksums.ResponseChecksumValidation;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.http.urlconnection.UrlConnectionHttpClient;
import software.amazon.awssdk.profiles.ProfileFile;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.S3ClientBuilder;
import software.amazon.awssdk.services.s3.S3Configuration;
import software.amazon.awssdk.services.s3.endpoints.S3EndpointProvider;
import software.amazon.awssdk.services.s3.model.CommonPrefix;
import software.amazon.awssdk.services.s3.model.CompletedPart;
import software.amazon.awssdk.services.s3.model.NoSuchBucketException;
import software.amazon.awssdk.services.s3.model.S3Exception;
import software.amazon.awssdk.services.s3.model.S3Object;
import software.amazon.awssdk.services.s3.presigner.S3Presigner;

/**
 * A storage in an S3 bucket whose service has conditional writes. Credentials come from the SDK's default chain, which
 * renews those of a role. Region and endpoint come from the {@code AWS_*} variables alone.
 */
final class S3Storage implements Storage {
    private static final Pattern URL = Pattern.compile("s3://([A-Za-z0-9][\\w.-]*)((?:/[^/?#]+)*)/?");

    /** The HTTP client holds a request's body in memory, so larger files go in parts. */
    private static final int PART_BYTES = 8 << 20;

    /** Ours, the SDK's and the HTTP client's. */
    private static final int COPIES_OF_A_PART = 3;

    private static final Duration LONGEST_UPLOAD = Duration.ofDays(1);

    /** A bucket may hold others' uploads too. */
    private static final Pattern OWN_KEY = Pattern.compile("blobs/[0-9a-f]{64}$");

    private static final int PAGE = 1000;
    private static final int MOST_CONFLICTS = 20;

    private final S3Client s3;
    private final Supplier<S3Presigner> presigner;
    private final String bucket;
    private final String prefix;
    private final String service;

    private S3Storage(S3Client s3, Supplier<S3Presigner> presigner, String bucket, String prefix, String service) {
        this.presigner = presigner;
        this.s3 = s3;
        this.bucket = bucket;
        this.prefix = prefix;
        this.service = service;
    }

    static S3Storage at(String url, Map<String, String> environment) {
        Matcher parts = URL.matcher(url);
        if (!parts.matches()) {
            throw new IllegalArgumentException(
                    "--store %s is not an S3 URL; write s3://BUCKET or s3://BUCKET/PREFIX".formatted(url));
        }
        String region = first(environment, "AWS_REGION", "AWS_DEFAULT_REGION").orElse("us-east-1");
        Optional<URI> endpoint =
                first(environment, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL").map(S3Storage::endpoint);
        // The JDK keeps only five idle connections to a host.
        System.getProperties().putIfAbsent("http.maxConnections", "64");
        var credentials = DefaultCredentialsProvider.builder().build();
        S3ClientBuilder client = S3Client.builder()
                .credentialsProvider(credentials)
                .region(Region.of(region))
                .defaultsMode(DefaultsMode.STANDARD)
                .overrideConfiguration(settings ->
                        settings.defaultProfileFile(ProfileFile.aggregator().build()))
                .httpClientBuilder(UrlConnectionHttpClient.builder()
                        .connectionTimeout(Duration.ofSeconds(3))
                        .socketTimeout(Duration.ofSeconds(30)))
                // Not every compatible service knows the newer checksums, and content is checked by its digest.
                .requestChecksumCalculation(RequestChecksumCalculation.WHEN_REQUIRED)
                .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED)
                .serviceConfiguration(
                        settings -> settings.chunkedEncodingEnabled(false).expectContinueEnabled(false))
                .forcePathStyle(endpoint.isPresent());
        endpoint.ifPresent(client::endpointOverride);
        String prefix = parts.group(2).isEmpty() ? "" : parts.group(2).substring(1) + "/";
        return new S3Storage(
                client.build(),
                Suppliers.memoize(() -> presigner(credentials, region, endpoint))::get,
                parts.group(1),
                prefix,
                endpoint.map(URI::toString).orElse("S3 in " + region));
    }

    /** It only computes, and so holds nothing to close. */
    private static S3Presigner presigner(AwsCredentialsProvider credentials, String region, Optional<URI> endpoint) {
        // Given no endpoint, it would take one from the default profile, whatever its settings say.
        URI service = endpoint.orElseGet(() -> S3EndpointProvider.defaultProvider()
                .resolveEndpoint(where -> where.region(Region.of(region)))
                .join()
                .url());
        return S3Presigner.builder()
                .endpointOverride(service)
                .credentialsProvider(credentials)
                .region(Region.of(region))
                .dualstackEnabled(false)
                .fipsEnabled(false)
                .disableS3ExpressSessionAuth(true)
                .serviceConfiguration(S3Configuration.builder()
                        .profileFile(ProfileFile.aggregator().build())
                        .pathStyleAccessEnabled(endpoint.isPresent())
                        .build())
                .build();
    }

    private static URI endpoint(String typed) {
        if (!typed.matches("https?://[\\w.:\\[\\]-]+(/[\\w./-]*)?")) {
            throw new IllegalArgumentException("AWS_ENDPOINT_URL is not a URL; write it like https://HOST:PORT");
        }
        return URI.create(typed);
    }

    private static Optional<String> first(Map<String, String> environment, String... names) {
        return Stream.of(names)
                .map(name -> environment.getOrDefault(name, "").strip())
                .filter(value -> !value.isEmpty())
                .findFirst();
    }

    @Override
    public String url() {
        return ("s3://" + bucket + "/" + prefix).replaceFirst("/$", "");
    }

    @Override
    public Optional<byte[]> read(String key) throws Unavailable {
        return ifPresent(() ->
                s3.getObjectAsBytes(get -> get.bucket(bucket).key(prefix + key)).asByteArrayUnsafe());
    }

    @Override
    public Optional<InputStream> open(String key) throws Unavailable {
        return ifPresent(() -> s3.getObject(get -> get.bucket(bucket).key(prefix + key)));
    }

    @Override
    public Optional<InputStream> open(String key, long from) throws Unavailable {
        return ifPresent(
                () -> s3.getObject(get -> get.bucket(bucket).key(prefix + key).range("bytes=" + from + "-")));
    }

    @Override
    public Optional<URI> presign(String key, Duration validFor) throws Unavailable {
        URL signed = call(() -> presigner
                .get()
                .presignGetObject(sign -> sign.signatureDuration(validFor)
                        .getObjectRequest(get -> get.bucket(bucket)
                                .key(prefix + key)
                                .responseContentType("application/octet-stream")
                                .responseContentDisposition("attachment")))
                .url());
        return Optional.of(URI.create(signed.toString()));
    }

    @Override
    public void write(String key, byte[] content) throws Unavailable {
        call(() -> s3.putObject(put -> put.bucket(bucket).key(prefix + key), RequestBody.fromBytes(content)));
    }

    @Override
    @TrustedPaths({OWN, HELD})
    public void upload(String key, Path file) throws Unavailable {
        try (InputStream in = Files.newInputStream(file);
                var _ = Budget.HEAP.reserve(
                        url(), COPIES_OF_A_PART * Math.min(Files.size(file), PART_BYTES), Duration.ofMinutes(1))) {
            if (Files.size(file) <= PART_BYTES) {
                write(key, in.readAllBytes());
            } else {
                uploadInParts(prefix + key, in);
            }
        } catch (Unavailable refusal) {
            throw refusal;
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        } catch (Budget.Exhausted noMemory) {
            throw new Unavailable(url(), String.valueOf(noMemory.getMessage()), noMemory);
        } catch (SdkException error) {
            throw failure(error);
        }
    }

    private void uploadInParts(String key, InputStream in) throws IOException {
        String id =
                s3.createMultipartUpload(start -> start.bucket(bucket).key(key)).uploadId();
        try {
            List<CompletedPart> parts = new ArrayList<>();
            for (byte[] bytes = in.readNBytes(PART_BYTES); bytes.length > 0; bytes = in.readNBytes(PART_BYTES)) {
                int number = parts.size() + 1;
                String tag = s3.uploadPart(
                                part -> part.bucket(bucket)
                                        .key(key)
                                        .uploadId(id)
                                        .partNumber(number),
                                RequestBody.fromBytes(bytes))
                        .eTag();
                parts.add(CompletedPart.builder().partNumber(number).eTag(tag).build());
            }
            s3.completeMultipartUpload(
                    end -> end.bucket(bucket).key(key).uploadId(id).multipartUpload(all -> all.parts(parts)));
        } catch (IOException | SdkException error) {
            s3.abortMultipartUpload(abort -> abort.bucket(bucket).key(key).uploadId(id));
            throw error;
        }
    }

    @Override
    public boolean create(String key, byte[] content) throws Unavailable {
        for (int conflicts = 0; ; conflicts++) {
            try {
                s3.putObject(
                        put -> put.bucket(bucket).key(prefix + key).ifNoneMatch("*"), RequestBody.fromBytes(content));
                return true;
            } catch (SdkException error) {
                if (statusOf(error) == 412) {
                    return false;
                }
                // 409 says that another write was under way, and not who won.
                if (statusOf(error) != 409 || conflicts == MOST_CONFLICTS) {
                    throw failure(error);
                }
            }
        }
    }

    @Override
    public List<String> keysBelow(String folder) throws Unavailable {
        return call(() ->
                s3.listObjectsV2Paginator(list -> list.bucket(bucket).prefix(prefix + folder + "/")).contents().stream()
                        .map(object -> object.key().substring(prefix.length()))
                        .filter(key -> !key.endsWith("/"))
                        .toList());
    }

    @Override
    public List<String> list(String folder, String after, int limit) throws Unavailable {
        String parent = prefix + folder + "/";
        return call(() -> {
            NavigableSet<String> names = new TreeSet<>();
            for (var page : s3.listObjectsV2Paginator(list -> list.bucket(bucket)
                    .prefix(parent)
                    .delimiter("/")
                    .startAfter(after.isEmpty() ? null : parent + after)
                    .maxKeys(Math.min(limit, PAGE)))) {
                Stream.concat(
                                page.contents().stream().map(S3Object::key),
                                page.commonPrefixes().stream().map(CommonPrefix::prefix))
                        .map(key -> key.substring(parent.length()).replace("/", ""))
                        .filter(name -> name.compareTo(after) > 0)
                        .forEach(names::add);
                if (names.size() >= limit) {
                    break;
                }
            }
            return names.stream().limit(limit).toList();
        });
    }

    @Override
    public Optional<Status> status(String key) throws Unavailable {
        return ifPresent(() -> s3.headObject(head -> head.bucket(bucket).key(prefix + key)))
                .map(head -> new Status(head.contentLength(), head.lastModified()));
    }

    @Override
    public void delete(String key) throws Unavailable {
        call(() -> s3.deleteObject(delete -> delete.bucket(bucket).key(prefix + key)));
    }

    @Override
    public void sweep() throws Unavailable {
        Instant abandoned = Instant.now().minus(LONGEST_UPLOAD);
        for (var upload : call(() ->
                        s3.listMultipartUploads(list -> list.bucket(bucket).prefix(prefix)))
                .uploads()) {
            if (upload.initiated() != null
                    && upload.initiated().isBefore(abandoned)
                    && OWN_KEY.matcher(upload.key()).find()) {
                call(() -> s3.abortMultipartUpload(
                        abort -> abort.bucket(bucket).key(upload.key()).uploadId(upload.uploadId())));
            }
        }
    }

    @Override
    public void close() {
        s3.close();
    }

    private <T> T call(Supplier<T> request) throws Unavailable {
        try {
            return request.get();
        } catch (SdkException error) {
            throw failure(error);
        }
    }

    private <T> Optional<T> ifPresent(Supplier<T> request) throws Unavailable {
        try {
            return Optional.of(request.get());
        } catch (SdkException error) {
            if (statusOf(error) == 404 && !(error instanceof NoSuchBucketException)) {
                return Optional.empty();
            }
            throw failure(error);
        }
    }

    static boolean isRefusal(Throwable error) {
        return error instanceof SdkException answered && (statusOf(answered) == 403 || lacksCredentials(answered));
    }

    /** The chain has no exception of its own. */
    private static boolean lacksCredentials(SdkException error) {
        return String.valueOf(error.getMessage()).startsWith("Unable to load credentials");
    }

    private static int statusOf(SdkException error) {
        return error instanceof S3Exception refusal ? refusal.statusCode() : 0;
    }

    private Unavailable failure(SdkException error) {
        String problem = switch (error) {
            case NoSuchBucketException _ -> "%s has no bucket %s; create it".formatted(service, bucket);
            case S3Exception refusal ->
                "%s answered %d (%s); check the credentials, and that they may get, put, delete and list there"
                        .formatted(service, refusal.statusCode(), Objects.toString(code(refusal), "no code"));
            case SdkException _
            when lacksCredentials(error) ->
                "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the process a profile or a role";
            default ->
                "%s does not answer (%s); check that it runs, and AWS_ENDPOINT_URL"
                        .formatted(service, Throwables.getRootCause(error).getMessage());
        };
        return new Unavailable(url(), problem, error);
    }

    private static @Nullable String code(S3Exception refusal) {
        return refusal.awsErrorDetails() == null
                ? null
                : refusal.awsErrorDetails().errorCode();
    }
}
