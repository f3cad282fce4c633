// Signing in to AWS, and signing a request.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/config.h"
#include "gateway/providers/clouds/sign_in.h"

namespace sandgate::providers {

// Looks where AWS's own SDKs look in the environment. Null if it finds nothing.
std::unique_ptr<SignIn> aws_sign_in(const ConfigSection& table, const std::string& region);

struct AwsPost {
  std::string_view url;  // Escaped as it is sent, and without a query.
  std::string_view body;
  std::string_view region;
  std::string_view service;
  UnixMillis time = 0;
};

// The headers of Signature Version 4. Debian's libcurl signs the path as it is sent, where every
// service but S3 wants it escaped once more, so it fails on a model id with a colon.
std::vector<std::string> aws_signature_headers(const AwsPost& post, const Grant& grant);

}  // namespace sandgate::providers
