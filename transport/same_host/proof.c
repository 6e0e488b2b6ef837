/* Making and checking the proofs, with libsodium's X25519 and BLAKE2b. */
#include "transport/same_host/proof.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "transport/zmq/curve.h"

enum { CLIENT = 'c', SERVICE = 's' };

typedef struct client_message {
    uint8_t key[KEY_BYTES], challenge[KEY_BYTES], proof[PROOF_SIZE];
} client_message;

_Static_assert(sizeof(client_message) == CLIENT_PROOF_SIZE, "it is sent as it lies in memory");

static bool read_place(transcript *into) {
    struct stat network;
    if (stat("/proc/thread-self/ns/net", &network) != 0) return false;
    memcpy(into->network_namespace, &(uint64_t){network.st_ino}, sizeof into->network_namespace);
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    bool is_whole = read(file, into->boot_id, BOOT_ID_LENGTH) == BOOT_ID_LENGTH;
    close(file);
    return is_whole;
}

bool handshake_prepare(handshake *self, const identity *instance, const char *service_key) {
    *self = (handshake){.covered.instance = *instance};
    return sodium_init() >= 0 && curve_decode(service_key, self->covered.service_key) &&
           read_place(&self->covered);
}

static bool make_challenge(handshake *self, uint8_t challenge[KEY_BYTES]) {
    return getentropy(self->challenge_secret, KEY_BYTES) == 0 &&
           crypto_scalarmult_base(challenge, self->challenge_secret) == 0;
}

/* libsodium refuses a public key that would share the same secret with everybody. */
static bool compute(const handshake *self, uint8_t prover, const uint8_t *secret,
                    const uint8_t *public, uint8_t proof[PROOF_SIZE]) {
    uint8_t shared[KEY_BYTES], text[1 + sizeof self->covered] = {prover};
    memcpy(text + 1, &self->covered, sizeof self->covered);
    bool made = crypto_scalarmult(shared, secret, public) == 0 &&
                crypto_generichash(proof, PROOF_SIZE, text, sizeof text, shared, KEY_BYTES) == 0;
    sodium_memzero(shared, sizeof shared);
    return made;
}

static bool prove(const handshake *self, uint8_t prover, const key_pair *own,
                  const uint8_t *challenge, uint8_t proof[PROOF_SIZE]) {
    uint8_t secret[KEY_BYTES];
    bool made =
        curve_decode(own->secret.text, secret) && compute(self, prover, secret, challenge, proof);
    sodium_memzero(secret, sizeof secret);
    return made;
}

static bool check(const handshake *self, uint8_t prover, const uint8_t *key, const uint8_t *proof) {
    uint8_t expected[PROOF_SIZE];
    return compute(self, prover, self->challenge_secret, key, expected) &&
           sodium_memcmp(expected, proof, PROOF_SIZE) == 0;
}

blob *handshake_challenge(handshake *self) {
    uint8_t *challenge = self->covered.service_challenge;
    return make_challenge(self, challenge) ? blob_copy(challenge, KEY_BYTES) : NULL;
}

blob *handshake_prove_client(handshake *self, const key_pair *own, const blob *challenge) {
    transcript *covered = &self->covered;
    client_message made;
    if (challenge->size != KEY_BYTES || !curve_decode(own->public.text, made.key) ||
        !make_challenge(self, made.challenge))
        return NULL;
    memcpy(covered->service_challenge, challenge->data, KEY_BYTES);
    memcpy(covered->client_key, made.key, KEY_BYTES);
    memcpy(covered->client_challenge, made.challenge, KEY_BYTES);
    if (!prove(self, CLIENT, own, covered->service_challenge, made.proof)) return NULL;
    return blob_copy(&made, sizeof made);
}

blob *handshake_prove_service(handshake *self, const key_pair *own, const blob *client_proof) {
    client_message given;
    if (client_proof->size != sizeof given) return NULL;
    memcpy(&given, client_proof->data, sizeof given);
    memcpy(self->covered.client_key, given.key, KEY_BYTES);
    memcpy(self->covered.client_challenge, given.challenge, KEY_BYTES);
    uint8_t proof[PROOF_SIZE];
    bool made = check(self, CLIENT, given.key, given.proof) &&
                prove(self, SERVICE, own, given.challenge, proof);
    return made ? blob_copy(proof, sizeof proof) : NULL;
}

bool handshake_check_service(const handshake *self, const blob *service_proof) {
    return service_proof->size == PROOF_SIZE &&
           check(self, SERVICE, self->covered.service_key, service_proof->data);
}

key_text handshake_client_key(const handshake *self) {
    return curve_encode(self->covered.client_key);
}
