import { accounts } from "./accounts";
import { audit } from "./audit";
import { chat } from "./chat";
import { errors } from "./errors";
import { figures } from "./figures";
import { models } from "./models";
import { personal } from "./personal";
import { team } from "./team";

export const spanish = {
  ...chat,
  ...accounts,
  ...models,
  ...personal,
  ...team,
  ...audit,
  ...errors,
  ...figures,
};
