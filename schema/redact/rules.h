// The rules that find secrets. Each is asked at each word, and sees only the original text. It has
// no way to affect another, or the scan, so no rule can hide a secret from another.
#pragma once

#include "schema/redact/scanner.h"

namespace epitaph::redaction {

// name_rules.cc
Finding assignment(const Source& source, const Word& word);    // password=a, "token": "a"
Finding pair_or_call(const Source& source, const Word& word);  // (db.password,a), setPassword("a")
Finding mention(const Source& source, const Word& word);       // PASSWORD 'a', with password a1b2c3

// record_rules.cc
Finding element(const Source& source, const Word& word);      // <password>a</password>
Finding named_value(const Source& source, const Word& word);  // name="password" value="a"

// sql_rules.cc
Finding sql_login(const Source& source, const Word& word);   // IDENTIFIED BY 'a'
Finding sql_column(const Source& source, const Word& word);  // (password) VALUES ('a')

// command_rules.cc
Finding flag_value(const Source& source, const Word& word);        // --password a
Finding user_flag(const Source& source, const Word& word);         // -u app:a
Finding curl_flag(const Source& source, const Word& word);         // curl -sSuapp:a -b sid=a
Finding program_password(const Source& source, const Word& word);  // mysql -pa

// The secret of "user:password".
Finding login_password(std::string_view login);

// server_rules.cc
Finding redis_auth(const Source& source, const Word& word);     // "AUTH" "a"
Finding redis_field(const Source& source, const Word& word);    // "HSET" "k" "password" "a"
Finding redis_user(const Source& source, const Word& word);     // ACL SETUSER app >a
Finding haproxy_login(const Source& source, const Word& word);  // stats auth app:a

// shape_rules.cc
Finding known_token(const Source& source, const Word& word);   // ghp_a, Bearer a, a webhook's URL
Finding private_key(const Source& source, const Word& word);   // the body of a PEM block
Finding url_password(const Source& source, const Word& word);  // scheme://app:a@host
Finding cut_url_password(const Source& source, const Word& word);  // scheme://app:a, and no more

inline Finding judged(NameKind name, std::string_view value) {
  return {value, secrecy_of(name, value)};
}

}  // namespace epitaph::redaction
